"""What the first stage of a project from `tokgraph init` runs."""

import sys

from tokgraph.base.process import exit_on_mistake
from tokgraph.project.template import write_fingerprints

with exit_on_mistake():
    write_fingerprints(sys.argv[1])
