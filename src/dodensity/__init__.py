"""The whole distribution of an outcome under an intervention, with honest uncertainty."""

import lazy_loader

__version__ = "0.7.0"

# The public names are listed in __init__.pyi. Each is imported on first use, so that
# `dodensity --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
