"""The schema. Times are Unix seconds; JSON that is read in bulk is stored as bytes and parsed by orjson."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s", "pk": "pk_%(table_name)s"})

# One row. Every write locks it first, and stamps its changes with `sequence`.
shop = Table(
    "shop",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("catalog_id", String(32), nullable=False),  # tells this database's saved index from another's
    Column("sequence", BigInteger, nullable=False, server_default="0"),
    Column("head_id", Integer),
    Column("unfitted", BigInteger, nullable=False, server_default="0"),  # labels and photos since the last refit
    Column("refit_after", BigInteger, nullable=False, server_default="1"),
    Column("fitted_sequence", BigInteger, nullable=False, server_default="0"),
    Column("fitted_at", Double, nullable=False, server_default="0"),
    Column("people_model", Text),
    Column("people_notice", Text),
    Column("rules_sequence", BigInteger, nullable=False, server_default="0"),
    Column("keys_sequence", BigInteger, nullable=False, server_default="0"),
    Column("pruned_sequence", BigInteger, nullable=False, server_default="0"),  # the log is whole only after it
)

# The change log, compacted: each style's latest change.
changes = Table(
    "changes",
    metadata,
    Column("style_id", Text, primary_key=True),
    Column("sequence", BigInteger, nullable=False, index=True),
)

encoders = Table(
    "encoders",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),  # what to load, as for RECSYS_ENCODER
    Column("identity", Text, nullable=False),  # architecture, weights and preprocessing
)

# A head holds its encoder's prompt vectors. The live head's encoder is the live encoder.
heads = Table(
    "heads",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("encoder_id", Integer, nullable=False),
    Column("prompts_digest", Text, nullable=False),
    Column("parameters", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    sqlite_autoincrement=True,
)

products = Table(
    "products",
    metadata,
    Column("id", Text, primary_key=True),
    Column("style_id", Text, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("row_hash", String(32), nullable=False),
    Column("deleted", Boolean, nullable=False),  # the row stays, so that an older feed cannot bring it back
    Column("record", LargeBinary, nullable=False),
    Column("stated", LargeBinary, nullable=False),
    Column("audience_open", Boolean, nullable=False),  # a person in a photo could still settle age or gender
    Column("content_hash", String(32), index=True),  # the last main photo that could be embedded
)

product_photos = Table(
    "product_photos",
    metadata,
    Column("product_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),  # 0 is the main photo
    Column("photo_id", String(32), nullable=False, index=True),
)

# The ledger: a place that a photo comes from, and how far it has got.
photos = Table(
    "photos",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("location", Text, nullable=False),
    Column("stage", String(8), nullable=False),
    Column("priority", Integer, nullable=False),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("crashes", Integer, nullable=False, server_default="0"),
    Column("next_try_at", Double, nullable=False, server_default="0"),
    Column("sent_at", Double, nullable=False, server_default="0"),
    Column("lease", String(64)),
    Column("error", Text),
    Column("content_hash", String(32), index=True),
    Column("etag", Text),
    Column("last_modified", Text),
    Column("unused_since", Double),
    Index(None, "stage", "priority", "next_try_at"),
)

# What is known of a photo's bytes, wherever they came from.
contents = Table(
    "contents",
    metadata,
    Column("hash", String(32), primary_key=True),
    Column("shows_person", Boolean, nullable=False),
    Column("placeholder", Boolean, nullable=False),
    Column("people_model", Text),
    Column("people", LargeBinary),
)

thumbnails = Table(
    "thumbnails",
    metadata,
    Column("hash", String(32), primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
)

vectors = Table(
    "vectors",
    metadata,
    Column("encoder_id", Integer, primary_key=True, autoincrement=False),
    Column("hash", String(32), primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # little-endian float16
)

# Local photos and uploaded feeds, on their way to a worker that shares no disk with the sender.
carried_files = Table(
    "carried_files",
    metadata,
    Column("owner_id", String(32), primary_key=True),  # a photo or a job
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("holder", String(32), nullable=False),
    Column("expires_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("state", String(12), nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("source", Text),
    Column("order", JSON(none_as_null=True)),  # how a worker is to read the feed; null when the sender reads it
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("counts", JSON(none_as_null=True)),
    Column("fully_read", Boolean, nullable=False),
    Column("photos", Integer, nullable=False, server_default="0"),
    Column("photos_embedded", Integer, nullable=False, server_default="0"),
    Column("photos_settled", Integer, nullable=False, server_default="0"),
    Column("settled_sequence", BigInteger),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
)

# The photos that a job still waits for, with the feed lines to report if one fails.
job_photos = Table(
    "job_photos",
    metadata,
    Column("job_id", String(32), primary_key=True),
    Column("photo_id", String(32), primary_key=True, index=True),
    Column("product_id", Text, primary_key=True),
    Column("line", Integer),
    Column("is_main", Boolean, nullable=False),
)

job_problems = Table(
    "job_problems",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("job_id", String(32), nullable=False),
    Column("line", Integer),
    Column("product_id", Text),
    Column("cause", Text, nullable=False),
    Column("failed", Boolean, nullable=False),
    Index(None, "job_id", "line"),
)

# Append-only: a style's newest row is its override, and the rest are its history.
overrides = Table(
    "overrides",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("style_id", Text, nullable=False, index=True),
    Column("age_band", String(8)),
    Column("gender", String(8)),
    Column("author", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_good_at", Double),
    Column("order", JSON(none_as_null=True)),
    Column("every_seconds", Double),
    Column("next_pull_at", Double),
)

keys = Table(
    "keys",
    metadata,
    Column("id", String(16), primary_key=True),
    Column("digest", String(64), nullable=False),
    Column("name", Text, nullable=False),
    Column("scope", String(16), nullable=False),
    Column("origins", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

# Append-only: a rule is its newest version, and a version with no definition is its deletion.
rule_versions = Table(
    "rule_versions",
    metadata,
    Column("rule_id", String(64), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("sequence", BigInteger, nullable=False),
    Column("definition", JSON(none_as_null=True)),  # null for a deletion
    Column("imported", Boolean, nullable=False),  # it came from a file
    Column("author", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

shoppers = Table(
    "shoppers",
    metadata,
    Column("digest", String(64), primary_key=True),  # of the shopper's id, which is never stored
    Column("profile", JSON, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)

# A profile photo that waits to be read. Erasing the profile deletes the row, so the photo cannot bring it back.
shopper_uploads = Table(
    "shopper_uploads",
    metadata,
    Column("job_id", String(32), primary_key=True),
    Column("shopper_digest", String(64), nullable=False, index=True),
    Column("expires_at", Double, nullable=False),
)

# How many of the ids sent to the filter we knew, by day.
filter_tallies = Table(
    "filter_tallies",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("known", BigInteger, nullable=False),
    Column("unknown", BigInteger, nullable=False),
)
