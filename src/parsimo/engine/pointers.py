"""What kernels need of addresses: to take one, to read from one, and to pass state by one."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel import models

intrinsic: Any = extending.intrinsic  # Its stub keeps the typing context as an argument.


@intrinsic
def address_of(typing_context: Any, value: Any) -> Any:
    """Copy a scalar to the caller's stack and return its address, as Fortran routines expect."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, arguments[0])
        return builder.ptrtoint(slot, context.get_value_type(types.uintp))

    return types.uintp(value), generate


@intrinsic
def pointer_to(typing_context: Any, address: Any, scalar_type: Any) -> Any:
    """View an address as a pointer to ``scalar_type``."""
    pointer = types.CPointer(scalar_type.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, scalar_type), generate


class _Bundle(types.NamedTuple):
    """A named tuple that kernels pass to each other by address."""


@extending.register_model(_Bundle)
class _BundleModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type().as_pointer()

    def as_argument(self, builder: Any, value: Any) -> Any:
        if isinstance(value, ir.LoadInstr):  # It is in memory already.
            return value.operands[0]
        return cgutils.alloca_once_value(builder, value)

    def from_argument(self, builder: Any, address: Any) -> Any:
        return builder.load(address)


def by_address[TupleClass: type](cls: TupleClass) -> TupleClass:
    """Have kernels pass this named tuple as one address.

    Numba would spread its arrays over a hundred arguments, which is slow to compile and to call.
    """

    @extending.typeof_impl.register(cls)
    def type_of(value: Any, context: Any) -> Any:
        return _Bundle([extending.typeof_impl(field, context) for field in value], cls)

    return cls
