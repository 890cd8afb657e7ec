/** Prints the Unix milliseconds, node and sequence of an ID in the twitter layout. */
final class Decode {
    public static void main(String[] args) {
        long id = Long.parseUnsignedLong(args[0]);
        long unixMs = (id >>> 22) + 1288834974657L;
        System.out.println(unixMs + " " + ((id >>> 12) & 1023) + " " + (id & 4095));
    }
}
