#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>

// Searches for the strongest setting within a limit. A loss need not rise steadily with the
// setting, so each finds a place where the answer changes, which need not be the only one.
namespace pare {

// A number from `passing` up to below `failing` that passes, where the next one fails. The two ends
// are taken on trust, and not tried.
inline size_t last_passing(size_t passing, size_t failing,
                           const std::function<bool(size_t)>& passes) {
  while (failing > passing + 1) {
    const size_t middle = (passing + failing) / 2;
    if (passes(middle)) {
      passing = middle;
    } else {
      failing = middle;
    }
  }
  return passing;
}

// A number from 1 to `most` that passes, where one less fails. It doubles from 1 and then bisects,
// so a small answer takes few trials.
inline std::optional<size_t> first_passing(size_t most, const std::function<bool(size_t)>& passes) {
  for (size_t failing = 0; failing < most;) {
    const size_t next = std::clamp<size_t>(2 * failing, 1, most);
    if (passes(next)) return 1 + last_passing(failing, next, std::not_fn(passes));
    failing = next;
  }
  return std::nullopt;
}

}  // namespace pare
