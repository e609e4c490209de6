"""What an administrator's requirements leave to the runner's children."""

from fable_runner.codex.config import Table
from fable_runner.codex.permission_profile import WORKSPACE

NO_WRITES = (
    "your administrator's Codex settings allow no sandbox in which a worker can write; ask them to allow "
    f'"workspace-write" in allowed_sandbox_modes, and "{WORKSPACE}" if they set allowed_permission_profiles'
)


def listed_profiles(requirements: Table) -> tuple[str, ...]:
    """Empty if any permission profile may be used."""
    listed = requirements.get("allowedPermissionProfiles") or {}
    return tuple(name for name, is_allowed in listed.items() if is_allowed)


def allows_writes(requirements: Table) -> bool:
    modes = requirements.get("allowedSandboxModes")
    if modes and "workspace-write" not in modes:
        return False
    profiles = listed_profiles(requirements)
    return not profiles or WORKSPACE in profiles
