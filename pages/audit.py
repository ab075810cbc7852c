"""Is this model sound?"""

from dashboard.audit.topic import AUDIT
from dashboard.shell.topic_page import topic_page

topic_page(AUDIT)
