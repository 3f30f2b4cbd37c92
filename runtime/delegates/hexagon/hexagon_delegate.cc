#include "runtime/delegates/hexagon/hexagon_delegate.h"

namespace pare {

std::shared_ptr<Delegate> make_hexagon_delegate() { fail("this backend is not built yet"); }

}  // namespace pare
