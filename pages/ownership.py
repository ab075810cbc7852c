"""Was that model built from my data?"""

from dashboard.ownership.topic import OWNERSHIP
from dashboard.shell.topic_page import topic_page

topic_page(OWNERSHIP)
