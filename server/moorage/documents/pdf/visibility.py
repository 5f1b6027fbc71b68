"""Whether text can be seen. Masks, clipping and transparency all have a say, so PDFium is asked to draw the page."""

from functools import cached_property
from typing import Any

from moorage.documents.pdf.geometry import Box
from moorage.documents.pdf.graphics import Graphics, box_round

_LONGEST_SIDE = 1200


class Visibility:
    def __init__(self, page: Any, graphics: Graphics, texts: list[Any]) -> None:
        """`texts` are the text objects that may be covered. Nothing is drawn until it is needed."""
        self._page, self._graphics, self._texts = page, graphics, texts

    def shows_text_in(self, box: Box) -> bool:
        """Whether the page looks any different there without those texts."""
        difference, to_pixels = self._difference
        pixels = box_round([to_pixels(box.left, box.bottom), to_pixels(box.right, box.top)])
        return difference.crop((pixels.left, pixels.bottom, pixels.right + 1, pixels.top + 1)).getbbox() is not None

    @cached_property
    def _difference(self) -> tuple[Any, Any]:
        from PIL import ImageChops

        bitmaps = []
        for texts in (self._texts, []):
            with self._graphics.only_text(texts):
                bitmaps.append(self._page.render(_LONGEST_SIDE / max(self._page.get_size()), draw_annots=False))
        difference = ImageChops.difference(*(bitmap.to_pil().convert("RGB") for bitmap in bitmaps))
        return difference, bitmaps[0].get_posconv(self._page).to_bitmap
