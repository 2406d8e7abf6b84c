"""A folder for files, on the disk or in a bucket, through pyarrow."""

import os
from pathlib import Path
from typing import Any

from campaign.databases.base import Database
from testbed import MinIO
from testbed.minio import KEY_ID, SECRET


class Folder(Database):
    has_transactions = False
    files: Any  # pyarrow's file system
    path: str  # in that

    def __init__(self, folder: Path) -> None:
        from pyarrow.fs import LocalFileSystem

        self.files, self.path, self.url = LocalFileSystem(), str(folder), str(folder)
        folder.mkdir()

    def listing(self, under: str = "") -> list[str]:
        """The paths of all files, at any depth."""
        from pyarrow.fs import FileSelector

        found = self.files.get_file_info(FileSelector(f"{self.path}/{under}", recursive=True, allow_not_found=True))
        return sorted(file.path for file in found if file.is_file)


class Bucket(Folder):
    server: MinIO
    milestones = (b"PUT ", b"PUT ", b"POST ", b"DELETE ")

    def __init__(self, server: MinIO, name: str) -> None:
        from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

        self.server, self.path = server, name.replace("_", "-")
        self.url = f"s3://{self.path}"
        self.files = S3FileSystem(
            access_key=KEY_ID,
            secret_key=SECRET,
            region=server.region,
            endpoint_override=server.url(),
            allow_bucket_creation=True,
            allow_bucket_deletion=True,
            retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
        )
        self.files.create_dir(self.path)

    @property
    def endpoint(self) -> str:
        return self.server.url()

    def reached_at(self, endpoint: str) -> tuple[str, dict[str, str]]:
        own_settings = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        return self.url, self.server.environment() | own_settings | {"AWS_ENDPOINT_URL": endpoint.replace("@", "")}

    def drop(self) -> None:
        self.files.delete_dir(self.path)
