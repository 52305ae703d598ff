"""Builds on the cluster whose head is on this host, with the keywords that are given as JSON."""

import json
import socket
import sys

import ray

import tokenfeed

address = socket.gethostbyname(socket.gethostname())
ray.init(f"{address}:6379", _node_ip_address=address)
tokenfeed.build(engine="ray", **json.loads(sys.argv[1]))
