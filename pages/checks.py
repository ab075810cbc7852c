"""Is anything wrong with my data?"""

from dashboard.checks.topic import CHECKS
from dashboard.shell.topic_page import topic_page

topic_page(CHECKS)
