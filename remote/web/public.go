package web

import (
	"net/netip"
	"slices"
	"sync"
)

// reserved are the ranges that IANA does not route globally, and those that tunnel to others.
var reserved = sync.OnceValue(func() (ranges []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
		"168.63.129.16/32",             // on Azure, the machine's own host
		"::/3", "4000::/2", "8000::/1", // all but global unicast
		"2001::/23", "2002::/16", // Teredo and other protocols; 6to4
		"2001:db8::/32", "3fff::/20", // documentation
	} {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
})

// isPublic judges an IPv4 address within an IPv6 one, mapped or for NAT64, as itself.
func isPublic(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	if bytes := address.As16(); [12]byte(bytes[:12]) == [12]byte{1: 0x64, 2: 0xff, 3: 0x9b} {
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address.IsValid() && !slices.ContainsFunc(reserved(), func(r netip.Prefix) bool { return r.Contains(address) })
}
