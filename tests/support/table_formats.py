"""Delta and Iceberg tables, written by their own libraries to a local directory or the loopback S3 server."""

import os

import deltalake
import polars as pl
import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog


def convert_to_arrow(frame):
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest())


class Delta:
    def __init__(self, root_uri, frame, partition=None, **options):
        self.uri = f"{root_uri}/delta"
        self._storage = {"AWS_ALLOW_HTTP": "true"} if root_uri.startswith("s3") else None
        self._write(frame, partition_by=partition, **options)

    def overwrite(self, frame):
        self._write(frame, mode="overwrite")

    def delete(self, condition):
        deltalake.DeltaTable(self.uri, storage_options=self._storage).delete(condition)

    def _write(self, frame, **options):
        deltalake.write_deltalake(self.uri, convert_to_arrow(frame), storage_options=self._storage, **options)


class Iceberg:
    def __init__(self, root_uri, frame, partition=None):
        s3_properties = {}
        if root_uri.startswith("s3"):
            s3_properties = {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": os.environ["AWS_REGION"]}
        catalog = SqlCatalog("tests", uri="sqlite:///catalogue.db", warehouse=root_uri, **s3_properties)
        catalog.create_namespace_if_not_exists("risk")
        self.table = catalog.create_table("risk.scores", pa.schema(convert_to_arrow(frame).schema))
        if partition:
            with self.table.update_spec() as spec:
                spec.add_identity(partition)
        self.uri = self.table.location()
        self.append(frame)

    def write_version_hint(self):
        with self.table.io.new_output(f"{self.uri}/metadata/version-hint.text").create(overwrite=True) as stream:
            stream.write(self.table.metadata_location.rpartition("/")[2].encode())

    def append(self, frame):
        self.table.append(convert_to_arrow(frame))
        self.write_version_hint()

    def overwrite(self, frame):
        self.table.overwrite(convert_to_arrow(frame))
        self.write_version_hint()

    def delete(self, condition):
        self.table.delete(condition)
        self.write_version_hint()
