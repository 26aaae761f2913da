from . import likelihoods as likelihoods
from . import theory as theory
from ._support.configuration import config as config
from ._support.configuration import show_config as show_config
from ._support.errors import ConvergenceWarning as ConvergenceWarning
from ._support.errors import EvidensWarning as EvidensWarning
from .kde.bandwidth import Selection as Selection
from .kde.calls import cv_score as cv_score
from .kde.calls import density as density
from .kde.calls import select_bandwidth as select_bandwidth
from .kde.curve import Curve as Curve
from .kde.fitted import KDE as KDE
from .kde.fitted import Interval as Interval
from .kde.kernels import Kernel as Kernel
from .kde.kernels import kernel as kernel
from .kde.univariate.uncertainty import Band as Band
from .sampling.chains import Chains as Chains
from .sampling.gaussian_prior import GaussianPrior as GaussianPrior
from .sampling.gaussian_process import GaussianProcessPrior as GaussianProcessPrior
from .sampling.pcn import sample_pcn as sample_pcn

__version__: str
from . import networks as networks
