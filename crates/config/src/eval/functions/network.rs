//! Network addresses.

use super::{MANY, Row};
use crate::eval::{Outcome, Stop, Typed, invalid, unknown};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub const FUNCTIONS: &[Row] = &[
    ("cidrcontains", 2..=2, cidrcontains),
    ("cidrhost", 2..=2, cidrhost),
    ("cidrnetmask", 1..=1, cidrnetmask),
    ("cidrsubnet", 3..=3, cidrsubnet),
    ("cidrsubnets", 1..=MANY, cidrsubnets),
];

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    /// The length of the prefix.
    fixed: u32,
    /// The length of an address: 32 or 128.
    bits: u32,
}

/// A number whose lowest `count` bits are set.
fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

impl Network {
    fn parse(text: &str) -> Outcome<Self> {
        let malformed = || invalid("this is no address in CIDR notation");
        let (address, fixed) = text.split_once('/').ok_or_else(malformed)?;
        let is_padded = |part: &str| part.len() > 1 && part.starts_with('0');
        let (address, bits) = match address.parse() {
            Ok(IpAddr::V4(address)) => (address.to_bits().into(), 32),
            Ok(IpAddr::V6(address)) if address.to_ipv4_mapped().is_none() => {
                (address.to_bits(), 128)
            }
            Err(_) if !address.split(['.', ':']).any(is_padded) => return Err(malformed()),
            _ => return Err(unknown("how the engine reads this address")),
        };
        let fixed = fixed.parse().ok().filter(|length| *length <= bits && !fixed.starts_with('+'));
        let fixed = fixed.ok_or_else(malformed)?;
        Ok(Self { first: address & !ones(bits - fixed), fixed, bits })
    }

    /// The offset of its last address.
    fn span(self) -> u128 {
        ones(self.bits - self.fixed)
    }

    fn address(self, address: u128) -> Outcome<String> {
        match Ipv6Addr::from_bits(address) {
            _ if self.bits == 32 => Ok(Ipv4Addr::from_bits(address as u32).to_string()),
            mapped if mapped.to_ipv4_mapped().is_some() => Err(unknown("an IPv4 address in IPv6")),
            address => Ok(address.to_string()),
        }
    }

    fn text(self) -> Outcome<String> {
        Ok(format!("{}/{}", self.address(self.first)?, self.fixed))
    }

    /// Its first subnet with this many more bits in the prefix.
    fn narrowed(self, more: &Typed) -> Outcome<Self> {
        match more.whole()? {
            more if more > i64::from(self.bits - self.fixed) => {
                Err(invalid("the prefix has no room for this many more bits"))
            }
            more @ 0..=32 => Ok(Self { fixed: self.fixed + more as u32, ..self }),
            _ => Err(unknown("a subnet with this many more bits")),
        }
    }
}

fn cidrcontains(arguments: &[Typed]) -> Outcome {
    let (outer, mut inner) = (Network::parse(&arguments[0].text()?)?, arguments[1].text()?);
    if !inner.contains('/') {
        inner += if inner.contains(':') { "/128" } else { "/32" };
    }
    let inner = Network::parse(&inner).map_err(Stop::uncaught)?;
    if inner.bits != outer.bits {
        return Err(invalid("one address is IPv4, and the other IPv6"));
    }
    Ok((inner.fixed >= outer.fixed && inner.first & !outer.span() == outer.first).into())
}

fn cidrhost(arguments: &[Typed]) -> Outcome {
    let (network, host) = (Network::parse(&arguments[0].text()?)?, arguments[1].number()?.whole()?);
    if host.unsigned_abs() >= 1 << 63 {
        return Err(unknown("a host with a number this large"));
    }
    // A negative number counts from the end.
    let offset = match host.unsigned_abs() {
        back if host < 0 => network.span().checked_sub(back - 1),
        offset => Some(offset).filter(|offset| *offset <= network.span()),
    };
    let offset = offset.ok_or_else(|| invalid("the network has no host with this number"))?;
    Ok(network.address(network.first + offset)?.into())
}

fn cidrnetmask(arguments: &[Typed]) -> Outcome {
    let network = Network::parse(&arguments[0].text()?)?;
    if network.bits != 32 {
        return Err(invalid("only an IPv4 network has a mask"));
    }
    Ok(network.address(!network.span())?.into())
}

fn cidrsubnet(arguments: &[Typed]) -> Outcome {
    let network = Network::parse(&arguments[0].text()?)?;
    let subnet = network.narrowed(&arguments[1])?;
    let number = u64::try_from(arguments[2].number()?.whole()?);
    let number = u128::from(number.map_err(|_| unknown("a subnet with this number"))?);
    if number > ones(subnet.fixed - network.fixed) {
        return Err(invalid("the network has no subnet with this number"));
    }
    let offset = number.checked_shl(subnet.bits - subnet.fixed).unwrap_or(0);
    Ok(Network { first: network.first + offset, ..subnet }.text()?.into())
}

fn cidrsubnets(arguments: &[Typed]) -> Outcome {
    let network = Network::parse(&arguments[0].text()?)?;
    // At the ends of the address space, the engines' arithmetic wraps around.
    if network.first == 0 || network.first + network.span() == ones(network.bits) {
        return Err(unknown("the subnets of this network"));
    }
    let (mut subnets, mut free) = (Vec::new(), network.first);
    for more in &arguments[1..] {
        let subnet = network.narrowed(more)?;
        let first = free.next_multiple_of(subnet.span() + 1);
        if subnet.fixed == network.fixed || first > network.first + network.span() {
            return Err(invalid("the network has no room for these subnets"));
        }
        subnets.push(Network { first, ..subnet }.text()?);
        free = first + subnet.span() + 1;
    }
    Ok(Typed::strings(subnets))
}
