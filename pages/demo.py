"""One story on real photographs, told with saved results that can each be run again live."""

from dashboard.shell.demo import show_demo

show_demo()
