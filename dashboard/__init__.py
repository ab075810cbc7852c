"""All that a person sees: the app, its charts and lessons, the report and the command line."""
