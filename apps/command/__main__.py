"""For launchers: `accelerate launch -m nextturn_command ask ...`."""

from . import main

main()
