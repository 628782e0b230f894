"""HTTP routes. Each declares its input and permission, calls the library, and holds no SQL."""

from api.ids import register_id_convertor

register_id_convertor()
