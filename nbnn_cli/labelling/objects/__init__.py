"""`nbnn label --objects`: the page on which a few clicks teach a detector."""
