"""`nbnn label`: choosing the photos to ask about, guessing the others, and the page that shows both."""
