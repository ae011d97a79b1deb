"""The backup format: a ZIP file that is independent of the database and storage backends.

manifest.json           format version, release, timestamp, applied migrations and row counts
secret-key
tables/APP.MODEL        JSON lines: the column names, then one list of values per row
files/DIRECTORY/NAME    every stored file that a row references
"""

FORMAT_VERSION = 1
MANIFEST_MEMBER = "manifest.json"
SECRET_KEY_MEMBER = "secret-key"
