"""Starting the Chromium that is installed on this machine."""

import shutil

# Chromium would otherwise call its maker's servers in the background.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
CHROMIUM = shutil.which("chromium")


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
