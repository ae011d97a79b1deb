from typing import Any

from botocore.config import Config
from storages.backends.s3 import S3Storage


class BucketStorage(S3Storage):
    def __init__(self, **options: Any) -> None:
        # With boto3's default timeouts and retries, an outage blocks a request for five minutes.
        config = Config(connect_timeout=3, read_timeout=20, retries={"total_max_attempts": 2})
        if options.get("endpoint_url"):  # some S3-compatible services reject boto3's default checksums
            config = config.merge(
                Config(
                    request_checksum_calculation="when_required", response_checksum_validation="when_required"
                )
            )
        # Without max_memory_size, every download is buffered entirely in memory.
        super().__init__(client_config=config, max_memory_size=2**24, **options)
