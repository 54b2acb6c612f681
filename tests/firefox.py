"""The system's own Firefox, driven by Marionette. Playwright can drive only its own build of Firefox."""

import contextlib
import json
import shutil
import socket
import subprocess

import pytest

_TURNED_OFF = [
    "app.normandy.enabled",
    "app.update.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "datareporting.healthreport.uploadEnabled",
    "datareporting.policy.dataSubmissionEnabled",
    "extensions.update.enabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    "toolkit.telemetry.enabled",
]
PATIENCE_SECONDS = 90


@contextlib.contextmanager
def running_firefox(profile):
    """Yield a Marionette session. Firefox can look up no host, fetches no updates and sends no reports."""
    marionette = pytest.importorskip("marionette_driver.marionette", reason="Marionette is not installed")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    preferences = dict.fromkeys(_TURNED_OFF, False)
    preferences |= {"network.dns.disabled": True, "network.proxy.type": 0, "marionette.port": port}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--marionette", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            session = marionette.Marionette("127.0.0.1", port)
            session.start_session(timeout=PATIENCE_SECONDS)
            yield session
            session.delete_session()
        finally:
            process.terminate()
