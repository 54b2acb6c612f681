"""Reading a report in the browser, and following its advice in a shell."""

import subprocess


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def copied(command):
    """What the clipboard would get after one click on a command."""
    command.click()
    return command.page.evaluate("getSelection().toString()")


def shell_words(line):
    """The arguments that `nbnn` gets when a line is pasted into bash."""
    script = f'nbnn() {{ printf "%s\\0" "$@"; }}\n{line}'
    return (
        subprocess.run(["bash", "-c", script], capture_output=True, check=True)
        .stdout.decode()
        .split("\0")[:-1]
    )
