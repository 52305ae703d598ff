"""`ray start` on the address that comes first, for an environment in which Ray may not look for its own."""

import sys

from ray._private import ray_constants, services
from ray.scripts.scripts import main

address = sys.argv[1]
# Joining a cluster needs this, and Ray would then look for a route to a public name server.
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda *_: address
sys.argv[1:2] = ["start", "--block", f"--node-ip-address={address}"]
main()
