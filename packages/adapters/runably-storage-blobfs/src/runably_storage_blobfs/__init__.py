"""Runably's attachments, as content-addressed files."""

from runably_storage_blobfs._attachments import BlobFsAttachments

__all__ = ["BlobFsAttachments"]
