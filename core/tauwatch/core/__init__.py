"""The maths and one feed's state: no I/O, clock or thread.

The public names are listed in __init__.pyi. Each is imported on first use, so that commands which
compute nothing do not wait for Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
