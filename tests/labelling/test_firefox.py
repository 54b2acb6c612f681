"""The page's main path in Firefox."""

import time

from nbnn_cli import Model
from tests.firefox import PATIENCE_SECONDS, running_firefox
from tests.labelling.running import labels_in, truth
from tests.photos import CLASSES

ENTER, SHIFT, CONTROL, ESCAPE = "\ue007", "\ue008", "\ue009", "\ue00c"
"""As WebDriver spells them."""


def test_from_nothing_to_a_model(start, tmp_path_factory):
    page = start("-o", "model.h5")
    page.settled()
    with running_firefox(tmp_path_factory.mktemp("firefox")) as firefox:

        def found(selector, count=1):
            deadline = time.monotonic() + PATIENCE_SECONDS
            while len(elements := firefox.find_elements("css selector", selector)) != count:
                assert time.monotonic() < deadline, selector
                time.sleep(0.05)
            return elements

        def press(text, held=None):
            keys = firefox.actions.sequence("key", "keyboard")
            (keys.key_down(held).send_keys(text).key_up(held) if held else keys.send_keys(text)).perform()

        firefox.navigate(page.address)
        first = [int(card.get_attribute("data-id")) for card in found(".card", 10)]
        found("#name:focus")
        for row in first:
            press(truth(row) + ENTER)
        found(".card .chance", 10)
        assert labels_in(page.csv) == {f"pile/{row:05}.png": truth(row) for row in first}

        press(ESCAPE + ".")
        found("#viewer[open] #evidence h3", 2)
        press(ENTER + ESCAPE)
        found(".card.labelled")
        press("z", CONTROL)
        found(".card.open", 10)
        press(ENTER, SHIFT)
        found("[title='Undo the decision on 10 photos (Ctrl+Z)']")
        firefox.refresh()
        found("[title='Undo the decision on 10 photos (Ctrl+Z)']")
        found("#show-finish")[0].click()
        press(ENTER)
        assert "model.h5 holds 20 labelled photos in 3 classes" in found("#end")[0].text
    page.run.ends()
    assert Model("model.h5").classes == list(CLASSES)
