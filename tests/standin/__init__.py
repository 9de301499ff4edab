"""A stand-in for TDengine 3.3.5.8, for machines that have no server. It is never shipped.

The real client connects to it. It runs the SQL that the product and its tests send, with the real
server's limits and error codes, and refuses everything else.
"""

VERSION = "3.3.5.8"
