// Owners of memory, and the bridge's one kind of error. They stand in for the C++ library, whose headers differ by OS.
#pragma once
#include "system.h"

[[noreturn]] void fail_for_lack_of_memory();

inline void *allocate(size_t count, size_t size) {
    void *block = calloc(count ? count : 1, size);
    if (!block) {
        fail_for_lack_of_memory();
    }
    return block;
}

template <class T> void swap(T &first, T &second) {
    T kept = first;
    first = second;
    second = kept;
}

template <class T> T &&moved(T &value) {
    return static_cast<T &&>(value);
}

// A fixed number of elements. They start as zero bytes, which is the empty state of every type here.
template <class T> class Array {
  public:
    Array() = default;
    explicit Array(size_t size) : elements_(static_cast<T *>(allocate(size, sizeof(T)))), size_(size) {}
    Array(const T *elements, size_t size) : Array(size) {
        for (size_t index = 0; index < size; index++) {
            elements_[index] = elements[index];
        }
    }
    Array(const Array &other) : Array(other.elements_, other.size_) {}
    Array(Array &&other) { trade_with(other); }
    Array &operator=(Array other) {
        trade_with(other);
        return *this;
    }
    ~Array() {
        for (T &element : *this) {
            element.~T();
        }
        free(elements_);
    }

    size_t size() const { return size_; }
    T *begin() const { return elements_; }
    T *end() const { return elements_ + size_; }
    T &operator[](size_t index) const { return elements_[index]; }

    void append(T element) {
        Array longer(size_ + 1);
        for (size_t index = 0; index < size_; index++) {
            longer[index] = moved(elements_[index]);
        }
        longer[size_] = moved(element);
        trade_with(longer);
    }

  private:
    void trade_with(Array &other) {
        swap(elements_, other.elements_);
        swap(size_, other.size_);
    }

    T *elements_ = nullptr;
    size_t size_ = 0;
};

// Bytes that end in a NUL character.
class Text {
  public:
    Text() = default;
    Text(const char *chars, size_t size) : chars_(size + 1) { memcpy(chars_.begin(), chars, size); }
    Text(const char *chars) : Text(chars, strlen(chars)) {}

    size_t size() const { return chars_.size() ? chars_.size() - 1 : 0; }
    const char *chars() const { return chars_.size() ? chars_.begin() : ""; }
    bool operator==(const Text &other) const { return size() == other.size() && ends_with(other); }
    bool ends_with(const Text &end) const {
        return size() >= end.size() && memcmp(chars() + size() - end.size(), end.chars(), end.size()) == 0;
    }

  private:
    Array<char> chars_;
};

inline Text joined(const Text &only) {
    return only;
}

template <class... Rest> Text joined(const Text &first, const Rest &...rest) {
    Text second = joined(rest...);
    Array<char> both(first.size() + second.size());
    memcpy(both.begin(), first.chars(), first.size());
    memcpy(both.begin() + first.size(), second.chars(), second.size());
    return Text(both.begin(), both.size());
}

// Owns one object.
template <class T> class Owned {
  public:
    Owned() = default;
    explicit Owned(T *object) : object_(object) {}
    Owned(Owned &&other) : object_(other.release()) {}
    Owned &operator=(Owned other) {
        swap(object_, other.object_);
        return *this;
    }
    ~Owned() { destroy(object_); }

    static void destroy(T *object) {
        if (object) {
            object->~T();
            free(object);
        }
    }

    template <class... Arguments> static Owned make(Arguments &&...arguments) {
        struct Room {
            void *block;
            ~Room() { free(block); }
        } memory{allocate(1, sizeof(T))};
        T *object = new (memory.block) T(static_cast<Arguments &&>(arguments)...);
        memory.block = nullptr;
        return Owned(object);
    }

    T *get() const { return object_; }
    T *operator->() const { return object_; }
    T &operator*() const { return *object_; }
    T *release() {
        T *object = object_;
        object_ = nullptr;
        return object;
    }

  private:
    T *object_ = nullptr;
};

// It becomes a Java exception with this message.
struct Failure {
    Text message;
};

template <class... Parts> [[noreturn]] void fail(const Parts &...parts) {
    throw Failure{joined(parts...)};
}

inline void fail_for_lack_of_memory() {
    throw Failure{};  // a message would take memory too
}
