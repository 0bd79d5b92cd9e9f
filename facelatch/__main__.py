import sys

from facelatch.cli import main

sys.exit(main())
