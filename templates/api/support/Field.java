package dev.packager.api;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.ValueLayout;

/**
 * Where a field lies on this platform, in bits. It is a record, so the JIT compiler takes its numbers for constants.
 *
 * <p>A field that the platform lacks has the offset -1. A whole struct has its alignment in place of an offset.
 */
record Field(String name, long offset, long bits, boolean isSigned) {
    /** Each entry of the table is the offset, the width, and a code as in {@link Link}. */
    static Field of(String name, String table) {
        String[] words = Link.entry(table).split(" ");
        if (words[0].equals(Link.ABSENT)) {
            return new Field(name, -1, 0, false);
        }
        char code = words[2].charAt(0);
        return new Field(name, Long.parseLong(words[0]), Long.parseLong(words[1]), code != 'p' && Link.isSigned(code));
    }

    /** Each entry of the table is the size and the alignment, in bytes. */
    static Field ofStruct(String name, String table) {
        String[] words = Link.entry(table).split(" ");
        return words[0].equals(Link.ABSENT)
                ? new Field(name, -1, 0, false)
                : new Field(name, 8 * Long.parseLong(words[1]), 8 * Long.parseLong(words[0]), false);
    }

    private long start() {
        if (offset < 0) {
            throw Link.lacking(name);
        }
        return offset / 8;
    }

    long size() {
        start();
        return bits / 8;
    }

    MemorySegment holding(MemorySegment memory) {
        if (memory.byteSize() == 0 && memory.address() != 0) {
            return Link.unbounded(memory);
        }
        if (memory.byteSize() < bits / 8) {
            throw new IllegalArgumentException(name + " takes " + bits / 8 + " bytes, and got " + memory.byteSize() + ".");
        }
        return memory;
    }

    MemorySegment allocate(SegmentAllocator allocator, long count) {
        if (count < 1) {
            throw new IllegalArgumentException("An array of " + name + " needs at least one element.");
        }
        return allocator.allocate(Math.multiplyExact(size(), count), start()).fill((byte) 0);
    }

    MemorySegment element(MemorySegment array, long index) {
        long position = Math.multiplyExact(size(), index);
        array.asSlice(position, size()); // it throws if the array ends before that
        return array.asSlice(position);
    }

    /** An array with no length takes all the rest. */
    MemorySegment slice(MemorySegment base) {
        return bits == 0 ? base.asSlice(start()) : base.asSlice(start(), size());
    }

    void copy(MemorySegment base, MemorySegment value) {
        MemorySegment.copy(value, 0, base, start(), size());
    }

    long get(MemorySegment base) {
        long start = start();
        long value = 0;
        if (offset % 8 == 0 && bits == Long.SIZE) {
            value = base.get(ValueLayout.JAVA_LONG_UNALIGNED, start);
        } else if (offset % 8 == 0 && bits == Integer.SIZE) {
            value = base.get(ValueLayout.JAVA_INT_UNALIGNED, start);
        } else {
            for (long shift = -(offset % 8); shift < bits; shift += 8) {
                long part = base.get(ValueLayout.JAVA_BYTE, start++) & 0xffL;
                value |= shift < 0 ? part >>> -shift : part << shift;
            }
        }
        return Link.extended(value, (int) bits, isSigned);
    }

    private void put(MemorySegment base, long given, int bitsInJava) {
        long start = start();
        long value = Link.fitted(given, (int) bits, isSigned, bitsInJava, name);
        if (offset % 8 == 0 && bits == Long.SIZE) {
            base.set(ValueLayout.JAVA_LONG_UNALIGNED, start, value);
        } else if (offset % 8 == 0 && bits == Integer.SIZE) {
            base.set(ValueLayout.JAVA_INT_UNALIGNED, start, (int) value);
        } else {
            long all = Link.extended(-1, (int) bits, false);
            for (long shift = -(offset % 8); shift < bits; shift += 8) {
                long mask = shift < 0 ? all << -shift : all >>> shift;
                long part = shift < 0 ? value << -shift : value >>> shift;
                base.set(ValueLayout.JAVA_BYTE, start, (byte) (base.get(ValueLayout.JAVA_BYTE, start) & ~mask | part & mask));
                start++;
            }
        }
    }

    float getFloat(MemorySegment base) {
        return base.get(ValueLayout.JAVA_FLOAT_UNALIGNED, start());
    }

    double getDouble(MemorySegment base) {
        return base.get(ValueLayout.JAVA_DOUBLE_UNALIGNED, start());
    }

    void set(MemorySegment base, boolean value) {
        put(base, value ? 1 : 0, 1);
    }

    void set(MemorySegment base, byte value) {
        put(base, value, Byte.SIZE);
    }

    void set(MemorySegment base, short value) {
        put(base, value, Short.SIZE);
    }

    void set(MemorySegment base, int value) {
        put(base, value, Integer.SIZE);
    }

    void set(MemorySegment base, long value) {
        put(base, value, Long.SIZE);
    }

    void set(MemorySegment base, float value) {
        base.set(ValueLayout.JAVA_FLOAT_UNALIGNED, start(), value);
    }

    void set(MemorySegment base, double value) {
        base.set(ValueLayout.JAVA_DOUBLE_UNALIGNED, start(), value);
    }

    void set(MemorySegment base, MemorySegment value) {
        base.set(ValueLayout.ADDRESS_UNALIGNED, start(), value);
    }
}
