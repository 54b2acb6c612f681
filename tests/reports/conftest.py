import pytest


@pytest.fixture(scope="package")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab):
    """Open a report, at a phone's width. It must ask for no other file, and not scroll sideways."""

    def opened(report):
        asked = []

        def note(request):
            asked.append(request.url)

        tab.set_viewport_size({"width": 360, "height": 740})
        tab.on("request", note)
        tab.goto(report.as_uri())
        tab.remove_listener("request", note)
        assert [url for url in asked if not url.startswith("data:")] == [report.as_uri()]
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        return tab

    return opened
