class FableError(Exception):
    """An expected failure. The message names the place and the way out."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code
