from relatrix.embedded import local as local
from relatrix.in_process import clean as clean
from relatrix.in_process import dedupe as dedupe
from relatrix.in_process import fill as fill
from relatrix.in_process import forecast as forecast
from relatrix.in_process import match as match

__version__: str
