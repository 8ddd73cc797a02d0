/* The functions that exist for both kinds of character. windows.c includes this file once for each kind. */

#define TEXT_OF(name) #name
#define NAME_OF(name) TEXT_OF(name)
#define length NAMED(narrow_length, wide_length)
#define copy NAMED(narrow_copy, wide_copy)
#define of_bundle NAMED(narrow_of_bundle, wide_of_bundle)
#define looked_up NAMED(narrow_looked_up, wide_looked_up)

static size_t length(const Character *text) {
    size_t count = 0;
    while (text[count]) {
        count++;
    }
    return count;
}

/* Returns the place after the copy's NUL character. */
static Character *copy(Character *to, const Character *from) {
    do {
        *to++ = *from;
    } while (*from++);
    return to;
}

static Character *of_bundle(const Character *name) {
    for (Character *entry = ENTRIES; name && *entry; entry += length(entry) + 1) {
        size_t at = 0;
        while (name[at] && upper(name[at]) == upper(entry[1 + at])) {
            at++;
        }
        if (*entry == VARIABLE && !name[at] && entry[1 + at] == '=') {
            return entry + 1 + at + 1;
        }
    }
    return 0;
}

static Character *looked_up(const char *dll, const Character *name) {
    Character *(*real)(const Character *) = in_c_library(dll, NAME_OF(NAMED(getenv, _wgetenv)));
    Character *value = real ? real(name) : 0;
    return value ? value : of_bundle(name);
}

EXPORTED Character *NAMED(packager_getenv, packager__wgetenv)(const Character *name) {
    return looked_up("ucrtbase.dll", name);
}

EXPORTED Character *NAMED(packager_msvcrt_getenv, packager_msvcrt__wgetenv)(const Character *name) {
    return looked_up("msvcrt.dll", name);
}

EXPORTED int NAMED(packager_getenv_s, packager__wgetenv_s)(size_t *needed, Character *to, size_t room, const Character *name) {
    Character *value = looked_up("ucrtbase.dll", name);
    *needed = value ? length(value) + 1 : 0;
    if (to && room) {
        *to = 0;
    }
    if (value && to && room >= *needed) {
        copy(to, value);
    }
    return room && room < *needed ? ERANGE : 0;
}

/* The caller frees the copy with the C library's free. */
EXPORTED int NAMED(packager__dupenv_s, packager__wdupenv_s)(Character **to, size_t *size, const Character *name) {
    void *(*malloc)(size_t) = in_c_library("ucrtbase.dll", "malloc");
    Character *value = looked_up("ucrtbase.dll", name);
    *to = value ? malloc((length(value) + 1) * sizeof(Character)) : 0;
    if (*to) {
        copy(*to, value);
    }
    if (size) {
        *size = *to ? length(value) + 1 : 0;
    }
    return 0;
}

EXPORTED unsigned NAMED(packager_GetEnvironmentVariableA, packager_GetEnvironmentVariableW)(
        const Character *name, Character *to, unsigned room) {
    Character *value = of_bundle(name);
    if (!value || NAMED(GetEnvironmentVariableA, GetEnvironmentVariableW)(name, 0, 0)) {
        return NAMED(GetEnvironmentVariableA, GetEnvironmentVariableW)(name, to, room);
    }
    SetLastError(0);
    if (room <= length(value)) {
        return (unsigned)length(value) + 1;
    }
    copy(to, value);
    return (unsigned)length(value);
}

#undef length
#undef copy
#undef of_bundle
#undef looked_up
#undef Character
#undef ENTRIES
#undef NAMED
