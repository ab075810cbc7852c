"""Can better patches and labels train a better model?"""

from dashboard.augmentation.topic import AUGMENTATION
from dashboard.shell.topic_page import topic_page

topic_page(AUGMENTATION)
