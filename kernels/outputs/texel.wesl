// The numbers of the texel that a thread is about to store. The package `texels` converts them.

var<private> texel_words: array<u32, 8>;
