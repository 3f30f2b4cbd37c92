#pragma once

#include <cstddef>

#include "runtime/bindings/delegate/stock_abi.h"

// The two functions that stock looks up in an external delegate, and all that the library exports.
extern "C" {

// Null on failure, after telling `report_error` why.
__attribute__((visibility("default"))) pare::stock::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*));

// Takes null too.
__attribute__((visibility("default"))) void tflite_plugin_destroy_delegate(
    pare::stock::Delegate* delegate);
}
