import os


def confined(home):
    """Variables that keep Ray to the addresses that it is given."""
    # Without this file Ray asks the clouds' metadata servers where it is, even with reports off.
    (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        # On Linux too, this stops Ray from finding its address by a route to a public one.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
