// The time is in Main > Middle > Leaf, and in the library's precompiled code under Main > Format.
using System;
using System.Runtime.CompilerServices;

class Chain {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Leaf(int value) {
        for (int i = 0; i < 20000; i++)
            value = value * 31 + i;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Middle(int value) => Leaf(value) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Format(int value) => Math.Sqrt(value & 0xffff).ToString("F9").Length;

    static void Main() {
        Console.WriteLine(Environment.ProcessId);
        for (int round = 0, value = 1; round < 8000; round++) {
            value = Middle(value);
            for (int i = 0; i < 60; i++)
                value += Format(value + i);
        }
    }
}
