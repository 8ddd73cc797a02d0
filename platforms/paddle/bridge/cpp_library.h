// The layouts of the C++ library's classes that Paddle's API takes and returns: libstdc++ on Linux, libc++ on macOS,
// and Microsoft's on Windows. A "View" lends our memory to Paddle for one call. The others own what Paddle returned.
#pragma once
#include "support.h"

// Frees what std::allocator gave out.
inline void free_elements(void *elements, [[maybe_unused]] size_t bytes) {
#ifdef _WIN32
    constexpr size_t ALIGNED_FROM = 4096;  // a block of this size has its real address just before it
    if (bytes >= ALIGNED_FROM) {
        elements = static_cast<void **>(elements)[-1];
    }
#endif
    free(elements);
}

#if defined(_WIN32)
struct StringView {
    static constexpr size_t SHORTEST_ON_HEAP = 16;
    union {
        char in_place[SHORTEST_ON_HEAP];
        const char *on_heap;
    };
    size_t length, capacity;

    StringView(const Text &text) : on_heap(text.chars()), length(text.size()), capacity(length + SHORTEST_ON_HEAP) {}
    bool is_on_heap() const { return capacity >= SHORTEST_ON_HEAP; }
    Text text() const { return Text(is_on_heap() ? on_heap : in_place, length); }
    size_t bytes_on_heap() const { return capacity + 1; }
};
#elif defined(__APPLE__) && defined(__aarch64__)
struct StringView {
    static constexpr size_t HEAP_BIT = size_t(1) << 63;
    const char *on_heap;
    size_t length, capacity;

    StringView(const Text &text) : on_heap(text.chars()), length(text.size()), capacity((length + 1) | HEAP_BIT) {}
    bool is_on_heap() const { return capacity & HEAP_BIT; }
    // A short string lies at the start, and its length is the last byte.
    Text text() const { return is_on_heap() ? Text(on_heap, length) : Text((const char *)this, capacity >> 56); }
    size_t bytes_on_heap() const { return capacity & ~HEAP_BIT; }
};
#elif defined(__APPLE__)
struct StringView {
    static constexpr size_t HEAP_BIT = 1;
    size_t capacity, length;
    const char *on_heap;

    StringView(const Text &text) : capacity((text.size() + 2) | HEAP_BIT), length(text.size()), on_heap(text.chars()) {}
    bool is_on_heap() const { return capacity & HEAP_BIT; }
    // A short string has twice its length in the first byte, and lies after that.
    Text text() const { return is_on_heap() ? Text(on_heap, length) : Text((const char *)this + 1, uint8_t(capacity) / 2); }
    size_t bytes_on_heap() const { return capacity & ~HEAP_BIT; }
};
#else
struct StringView {
    const char *on_heap;  // a short string points to `in_place`
    size_t length;
    union {
        char in_place[16];
        size_t capacity;
    };

    StringView(const Text &text) : on_heap(text.chars()), length(text.size()), capacity(length) {}
    bool is_on_heap() const { return on_heap != in_place; }
    Text text() const { return Text(on_heap, length); }
    size_t bytes_on_heap() const { return capacity + 1; }
};
#endif

struct CppString : StringView {
    CppString(const CppString &) = delete;
    ~CppString() {
        if (is_on_heap()) {
            free_elements(const_cast<char *>(on_heap), bytes_on_heap());
        }
    }
};

template <class T> struct VectorView {
    T *first, *last, *end_of_room;

    VectorView(const Array<T> &array) : first(array.begin()), last(array.end()), end_of_room(array.end()) {}
    size_t size() const { return last - first; }
    T *begin() const { return first; }
    T *end() const { return last; }
};

template <class T> struct CppVector : VectorView<T> {
    CppVector(const CppVector &) = delete;
    ~CppVector() {
        for (T &element : *this) {
            element.~T();
        }
        free_elements(this->first, (this->end_of_room - this->first) * sizeof(T));
    }
};

// A std::unique_ptr. Its destructor does nothing, but makes it a class that is returned through memory, as that one is.
struct UniquePointer {
    void *object;

    UniquePointer(const UniquePointer &) = delete;
    ~UniquePointer() {}
};

// The only std::shared_ptr to its object. `destroy` ends the object through the virtual methods of the control block.
struct SharedPointer {
    void *object;
    void (***control_block)(void *);

    SharedPointer(const SharedPointer &) = delete;
    ~SharedPointer() {}

    static void destroy(void (***control_block)(void *)) {
#if defined(_WIN32)
        constexpr int DESTROY_OBJECT = 0, DESTROY_BLOCK = 1;
#elif defined(__APPLE__)
        constexpr int DESTROY_OBJECT = 2, DESTROY_BLOCK = 4;
#else
        constexpr int DESTROY_OBJECT = 2, DESTROY_BLOCK = 3;
#endif
        (*control_block)[DESTROY_OBJECT](control_block);
        (*control_block)[DESTROY_BLOCK](control_block);
    }
};
