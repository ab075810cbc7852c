"""How large a change does it take to fool this model?"""

from dashboard.robustness.topic import ROBUSTNESS
from dashboard.shell.topic_page import topic_page

topic_page(ROBUSTNESS)
