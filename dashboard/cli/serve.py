"""netassay dashboard."""

from pydantic import Field

from core.base.errors import InputError
from core.runs.limits import VisitorLimits
from dashboard.cli.command import Command, Output
from dashboard.shared.visitors import owner_password, password
from dashboard.shell.server.addresses import LOOPBACK


class DashboardCommand(Command):
    port: int | None = Field(default=None, ge=1, le=65535, description="Default: the first free one from 8501.")
    host: str = Field(
        default=LOOPBACK[0],
        description="The address to listen on. Any other needs a password in NETASSAY_PASSWORD, "
        "and gives each visitor their own uploads and runs.",
    )
    browser: bool = Field(default=True, description="Open the dashboard in a browser.")
    limits: VisitorLimits = VisitorLimits()

    def execute(self) -> Output:
        if self.host not in LOOPBACK and not password():
            raise InputError(f"Listening on {self.host} lets other machines in. Set NETASSAY_PASSWORD first.")
        if password() == owner_password():
            raise InputError("NETASSAY_OWNER_PASSWORD must differ from NETASSAY_PASSWORD, or everybody is the owner.")
        from dashboard.shell.server.launch import serve

        serve(self.host, self.port, self.browser, self.limits)
        return Output("")
