"""Which records or images are abnormal?"""

from dashboard.anomaly.topic import ANOMALY
from dashboard.shell.topic_page import topic_page

topic_page(ANOMALY)
