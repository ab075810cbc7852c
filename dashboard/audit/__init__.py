"""The audit: its page, and the front of its report. It shows the other topics' charts as its evidence."""
