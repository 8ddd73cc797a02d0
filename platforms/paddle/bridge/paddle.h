// Calls the functions that Paddle exports. bridge.toml has their names, from which functions.h is generated.
#pragma once
#include "cpp_library.h"
#include "functions.h"

// Finds Paddle's functions, once. With no path, its main library must lie beside the bridge.
void open_paddle(const char *path);
bool has_onednn();
bool is_exported(Function function);
void *address_of(Function function);  // fails if it is not exported

template <class Result = void, class... Arguments> Result call(Function function, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(address_of(function))(arguments...);
}

// It goes through a pointer to a member, so that the compiler applies each OS's rules for `this` and for the result.
template <class Result = void, class... Arguments> Result call_on(void *object, Function method, Arguments... arguments) {
    struct AnyClass {};
    Result (AnyClass::*member)(Arguments...) = nullptr;
    void *address = address_of(method);
    memcpy(&member, &address, sizeof address);
    return (static_cast<AnyClass *>(object)->*member)(arguments...);
}

// The types of a tensor's elements have Paddle's own numbers, which DJL and dev.packager.paddle.DataType use too.
struct ElementType {
    size_t size;
    Function write, read;
};

const ElementType &element_type(int number);
