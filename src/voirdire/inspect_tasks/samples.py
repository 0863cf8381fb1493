"""An item as a sample's metadata, with all that examining and measuring it need, so that a log is enough."""

from collections.abc import Mapping
from typing import Any

import msgspec

from voirdire.suites import registry
from voirdire.suites.suite import Item, Row

ROWS = "rows"
"""Where a sample's store, and its score's metadata, hold the suite's rows."""


class Posed(msgspec.Struct):
    kind: str
    seed: int
    options: dict[str, Any]
    position: int
    item: dict[str, Any]

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> "Posed":
        return msgspec.convert(metadata["voirdire"], cls)

    @property
    def suite(self) -> registry.AnySuite:
        return registry.get(self.kind)

    def typed_item(self) -> Item:
        item: Item = msgspec.convert(self.item, self.suite.item_type)
        return item

    def typed_options(self) -> Any:
        return msgspec.convert(self.options, self.suite.options_type)

    def typed_rows(self, rows: Any) -> list[Row]:
        return [msgspec.convert(row, self.suite.row_type) for row in rows]
