"""`nbnn label`: a local web page on which the user labels a few photos, while the rest are guessed.

This is active learning. The photos that are being labelled are called the pile.

    command.py, opening.py    start a run; finish.py ends it, and writes the model
    pile.py, snapshots.py     describe the photos in the background
    vocabulary.py             turns each photo into one vector, which embedding.py reduces and smooths
    guesses.py, estimate.py   guess the classes, and estimate how many guesses are right
    questions.py              chooses the photos to ask about; advice.py gathers these three results
    decisions.py, ledger.py   hold the user's labels, and keep them in step with the CSV
    session.py                keeps the guesses up to date with the labels
    server.py, routes.py      serve the page in static/, with the JSON of views.py

objects/ is the second page, for --objects, on which the user clicks on objects.
"""
