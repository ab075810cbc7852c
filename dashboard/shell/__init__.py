"""The app around the topics: the server, the list of topics, and the screens and report that span them."""
