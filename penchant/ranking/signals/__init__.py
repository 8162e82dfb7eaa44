"""One file for each signal, which is named after it. `ranking.signal` has the interface."""

import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]
