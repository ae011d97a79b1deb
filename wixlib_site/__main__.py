import sys

from wixlib_site.cli import main

sys.exit(main())
