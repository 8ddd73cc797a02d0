#include "model_files.h"

#include "paddle.h"

namespace {
// The messages of Paddle's framework.proto that hold other messages or required fields.
enum Message { PROGRAM, BLOCK, VARIABLE, VARIABLE_TYPE, DENSE_TENSOR, TENSOR, OPERATOR, ARGUMENT, ATTRIBUTE, NOT_A_MESSAGE };

struct Field {
    Message parent;
    uint64_t number;
    bool is_required;
    Message holds;
};

constexpr Field FIELDS[] = {
    {PROGRAM, 1, true, BLOCK},
    {BLOCK, 1, true, NOT_A_MESSAGE},
    {BLOCK, 2, true, NOT_A_MESSAGE},
    {BLOCK, 3, false, VARIABLE},
    {BLOCK, 4, false, OPERATOR},
    {VARIABLE, 1, true, NOT_A_MESSAGE},
    {VARIABLE, 2, true, VARIABLE_TYPE},
    {VARIABLE_TYPE, 1, true, NOT_A_MESSAGE},
    {VARIABLE_TYPE, 3, false, DENSE_TENSOR},
    {DENSE_TENSOR, 1, true, TENSOR},
    {TENSOR, 1, true, NOT_A_MESSAGE},
    {OPERATOR, 1, false, ARGUMENT},
    {OPERATOR, 2, false, ARGUMENT},
    {OPERATOR, 3, true, NOT_A_MESSAGE},
    {OPERATOR, 4, false, ATTRIBUTE},
    {ARGUMENT, 1, true, NOT_A_MESSAGE},
    {ATTRIBUTE, 1, true, NOT_A_MESSAGE},
    {ATTRIBUTE, 2, true, NOT_A_MESSAGE},
};

enum WireType { VARINT = 0, EIGHT_BYTES = 1, WITH_LENGTH = 2, FOUR_BYTES = 5 };

struct Bytes {
    const uint8_t *at, *end;

    bool read_varint(uint64_t &value) {
        value = 0;
        for (int shift = 0; shift < 64 && at < end; shift += 7) {
            uint8_t byte = *at++;
            value |= uint64_t(byte & 0x7F) << shift;
            if (byte < 0x80) {
                return true;
            }
        }
        return false;
    }

    // Reads one field's value. `content` is empty for a number.
    bool read_value(uint64_t wire_type, Bytes &content) {
        uint64_t size = 0;
        content = {at, at};
        switch (wire_type) {
            case VARINT:
                return read_varint(size);
            case EIGHT_BYTES:
                size = 8;
                break;
            case FOUR_BYTES:
                size = 4;
                break;
            case WITH_LENGTH:
                if (!read_varint(size)) {
                    return false;
                }
                break;
            default:
                return false;
        }
        if (size > uint64_t(end - at)) {
            return false;
        }
        content = {at, at + size};
        at += size;
        return true;
    }
};

bool parses_as(Message message, Bytes bytes) {
    uint64_t present = 0;  // a bit for each field's number
    while (bytes.at < bytes.end) {
        uint64_t key;
        Bytes content;
        if (!bytes.read_varint(key) || key >> 3 == 0 || !bytes.read_value(key & 7, content)) {
            return false;
        }
        for (const Field &field : FIELDS) {
            if (field.parent == message && field.number == key >> 3) {
                present |= 1 << field.number;
                if (field.holds != NOT_A_MESSAGE && !parses_as(field.holds, content)) {
                    return false;
                }
            }
        }
    }
    for (const Field &field : FIELDS) {
        if (field.parent == message && field.is_required && !(present & 1 << field.number)) {
            return false;
        }
    }
    return true;
}

class File {
  public:
    explicit File(const Text &path) : file_(fopen(path.chars(), "rb")) {
        if (!file_) {
            fail(path, " cannot be opened. Check that it exists, that it may be read, and that this system's "
                       "code page or locale can spell its path.");
        }
    }
    ~File() { fclose(file_); }

    Text read_all() {
        constexpr size_t FIRST_GUESS = 1 << 20;
        Text all;
        for (size_t size = FIRST_GUESS;; size *= 2) {
            Array<char> piece(size);
            size_t count = read(piece.begin(), size);
            all = joined(all, Text(piece.begin(), count));
            if (count < size) {
                return all;
            }
        }
    }

    size_t read(void *to, size_t size) { return fread(to, 1, size, file_); }

    // Returns false if the file ends first.
    bool skip(uint64_t size) {
        constexpr size_t PIECE = 1 << 16;
        Array<char> piece(PIECE);
        for (; size > PIECE; size -= PIECE) {
            if (read(piece.begin(), PIECE) < PIECE) {
                return false;
            }
        }
        return read(piece.begin(), size) == size;
    }

  private:
    void *file_;
};

// Returns the size of the elements that a TensorDesc describes, or UNKNOWN_SIZE.
constexpr uint64_t UNKNOWN_SIZE = ~uint64_t(0);

uint64_t size_described_by(Bytes description) {
    constexpr uint64_t TYPE_KEY = 1 << 3, DIMENSION_KEY = 2 << 3;
    // By the numbers of VarType.Type. Zero stands for what is no type of element.
    constexpr uint8_t SIZES[] = {1, 2, 4, 8, 2, 4, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 8, 1, 1, 2, 8, 16};
    uint64_t size = 1, key, value;
    while (description.read_varint(key) && description.read_varint(value)) {
        if (key == TYPE_KEY && value < sizeof SIZES && SIZES[value]) {
            size *= SIZES[value];
        } else if (key == DIMENSION_KEY) {
            size *= value;
        } else {
            return UNKNOWN_SIZE;
        }
    }
    return size;
}

// Paddle does not notice when the last tensor is cut off, and computes with whatever is in its memory.
// What is not a plain tensor, such as a vocabulary, ends the check, and is left to Paddle.
bool is_cut_off(File &parameters) {
    struct [[gnu::packed]] Header {
        uint32_t version;
        uint64_t lod_levels;
        uint32_t tensor_version, description_size;
    };
    constexpr uint32_t LONGEST_DESCRIPTION = 256;
    for (Header header{};; header = {}) {
        size_t count = parameters.read(&header, sizeof header);
        if (count == 0 || header.version || header.lod_levels || header.description_size > LONGEST_DESCRIPTION) {
            return false;
        }
        uint8_t description[LONGEST_DESCRIPTION];
        if (count < sizeof header || parameters.read(description, header.description_size) < header.description_size) {
            return true;
        }
        uint64_t size = size_described_by({description, description + header.description_size});
        if (size == UNKNOWN_SIZE) {
            return false;
        }
        if (!parameters.skip(size)) {
            return true;
        }
    }
}

bool contains(const Text &text, const Text &part) {
    for (size_t at = 0; at + part.size() <= text.size(); at++) {
        if (memcmp(text.chars() + at, part.chars(), part.size()) == 0) {
            return true;
        }
    }
    return false;
}

// Paddle reports a mistake of syntax itself, but takes some keys for granted.
bool looks_like_json_program(const Text &content) {
    const char *const KEYS[] = {"\"base_code\"", "\"magic\"", "\"program\"", "\"regions\"", "\"blocks\"", "\"ops\""};
    for (const char *key : KEYS) {
        if (!contains(content, key)) {
            return false;
        }
    }
    return true;
}
}

void check_model_files(const Text &program, const Text &parameters) {
    Text path = parameters.size() ? program : joined(program, "/__model__");
    Text content = File(path).read_all();
    if (parameters.size()) {
        File file(parameters);
        if (is_cut_off(file)) {
            fail(parameters, " ends in the middle of a tensor. Copy or download it again.");
        }
    }
    bool is_json = path.ends_with(".json");
    if (is_json && !is_exported(DELETE_NEW_PASS)) {
        fail(path, " has the format of Paddle 3, and this is an earlier Paddle. Use a bundle of Paddle 3.");
    }
    auto start = reinterpret_cast<const uint8_t *>(content.chars());
    if (is_json ? !looks_like_json_program(content) : !parses_as(PROGRAM, {start, start + content.size()})) {
        fail(path, " is not a Paddle model, or is damaged. Export it for inference, or download it again.");
    }
}
